//! AdamW and Muon, one weight at a time.

use decoder::ops::{Layers, Rows};
use decoder::weights::{Role, Slot};
use decoder::{Optimizer, Recipe};

/// A weight and the optimizer's memory of it.
pub struct ParamState<B: Layers> {
    pub slot: Slot,
    pub value: Rows<B>,
    /// The running mean of the gradient, and under AdamW that of its square.
    pub moments: Vec<Rows<B>>,
}

/// How many moments a weight keeps.
pub fn moment_count(role: Role, optimizer: Optimizer) -> usize {
    match (optimizer, role) {
        (Optimizer::Muon, Role::Matrix | Role::Residual | Role::Update) => 1,
        _ => 2,
    }
}

impl<B: Layers> ParamState<B> {
    /// Takes step number `step`, counted from zero.
    pub fn update(self, grad: Rows<B>, recipe: &Recipe, step: usize) -> Self {
        let Self { slot, value, moments } = self;
        let rate = recipe.rate_at(step);
        let (change, moments) = match <[_; 2]>::try_from(moments) {
            Ok(moments) => adam(grad, moments, recipe.optimizer, step, rate),
            Err(mut moments) => muon(grad, moments.swap_remove(0), rate),
        };
        let spared =
            recipe.optimizer == Optimizer::Muon && matches!(slot.role, Role::Gain | Role::Bias);
        let decay = if spared { 0.0 } else { rate * recipe.weight_decay };
        Self { value: value * (1.0 - decay) - change, moments, slot }
    }
}

fn adam<B: Layers>(
    grad: Rows<B>,
    [mean, square]: [Rows<B>; 2],
    beside: Optimizer,
    step: usize,
    rate: f32,
) -> (Rows<B>, Vec<Rows<B>>) {
    let (first, second) = (0.9f32, if beside == Optimizer::Muon { 0.99f32 } else { 0.999 });
    let unbias = |beta: f32| 1.0 - beta.powi(step as i32 + 1);
    // The last term keeps the moments of unused rows out of the slow subnormal range.
    let square = square * second + grad.clone() * grad.clone() * (1.0 - second) + 1e-30;
    let mean = mean * first + (grad + 1e-30) * (1.0 - first);
    let spread = (square.clone() / unbias(second)).sqrt() + 1e-8;
    (mean.clone() * (rate / unbias(first)) / spread, vec![mean, square])
}

/// Nesterov momentum, made orthogonal and scaled to the size of a typical AdamW update.
fn muon<B: Layers>(grad: Rows<B>, momentum: Rows<B>, rate: f32) -> (Rows<B>, Vec<Rows<B>>) {
    const BETA: f32 = 0.95;
    let [rows, columns] = grad.dims();
    let momentum = momentum * BETA + grad.clone();
    let direction = orthogonalize(grad + momentum.clone() * BETA);
    (direction * (rate * 0.2 * (rows.max(columns) as f32).sqrt()), vec![momentum])
}

/// Five Newton-Schulz steps, with Jordan's coefficients, bring every singular value near one.
fn orthogonalize<B: Layers>(x: Rows<B>) -> Rows<B> {
    let [rows, columns] = x.dims();
    let mut x = x.clone() / (square_sum(x).sqrt() + 1e-12);
    for _ in 0..5 {
        let wide = if rows > columns { x.clone().transpose() } else { x.clone() };
        let gram = B::project(wide.clone(), wide, None, None);
        let mix = B::project(gram.clone() * 2.0315, gram.clone(), None, Some(gram * -4.775));
        let kept = Some(x.clone() * 3.4445);
        x = if rows > columns {
            B::project(x, mix, None, kept)
        } else {
            B::project(mix, x.transpose(), None, kept)
        };
    }
    x
}

/// `[1, 1]`.
pub fn square_sum<B: Layers>(x: Rows<B>) -> Rows<B> {
    (x.clone() * x).sum().reshape([1, 1])
}

#[cfg(test)]
mod tests {
    use bundle::Matrix;
    use burn_flex::{Flex, FlexDevice};
    use decoder::Schedule;
    use decoder::ops::{download, upload};

    use super::*;

    fn row(values: &[f32]) -> Rows<Flex> {
        upload(Matrix::new(1, values.len(), values.to_vec()), &FlexDevice)
    }

    /// The expected values are those of `torch.optim.AdamW(lr=0.1, weight_decay=0.01)`.
    #[test]
    fn adamw_takes_pytorchs_steps() {
        let (optimizer, schedule) = (Optimizer::AdamW, Schedule::Constant);
        let recipe = Recipe {
            optimizer,
            schedule,
            learning_rate: 0.1,
            weight_decay: 0.01,
            ..Recipe::default()
        };
        let slot = Slot { name: String::new(), shape: [1, 3], role: Role::Matrix };
        let mut param =
            ParamState { slot, value: row(&[1.0, -2.0, 3.0]), moments: vec![row(&[0.0; 3]); 2] };
        for (step, grad) in [[0.5, -1.0, 0.0], [0.25, 3.0, 0.0]].iter().enumerate() {
            param = param.update(row(grad), &recipe, step);
        }
        for (actual, expected) in
            download(param.value).values.into_iter().zip([0.804_883, -1.945_521, 2.994_003])
        {
            assert!((actual - expected).abs() < 1e-5, "{actual} is not {expected}");
        }
    }

    #[test]
    fn orthogonalizing_evens_out_the_singular_values() {
        for (rows, columns) in [(3, 7), (7, 3)] {
            let spread =
                Matrix::from_fn(
                    rows,
                    columns,
                    |r, c| if r == c { [9.0, -1.0, 0.1][r] } else { 0.0 },
                );
            let even = download(orthogonalize(upload::<Flex>(spread, &FlexDevice)));
            let diagonal = [even.row(0)[0], -even.row(1)[1], even.row(2)[2]];
            assert!(diagonal.iter().all(|value| (0.6..1.25).contains(value)), "{diagonal:?}");
        }
    }
}
