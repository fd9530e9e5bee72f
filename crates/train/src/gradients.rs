//! One shard's loss and gradients, in one sweep or a block at a time.

use bundle::{Matrix, Tensors, Weight};
use burn_autodiff::Autodiff;
use burn_flex::{Flex, FlexDevice};
use burn_tensor::backend::AutodiffBackend;
use decoder::network::Network;
use decoder::ops::{Dropout, Layers, Rows, download, upload};
use decoder::tuning::{Base, Layer, Parameters, Tuning};
use decoder::weights::checked_config;

use crate::loss::{Objective, Shard, total_weight};
use crate::{Error, Job};

/// A backend that can differentiate the decoder's operations.
pub trait Trainable:
    Layers + AutodiffBackend<InnerBackend: Layers<Frozen = <Self as Layers>::Frozen>>
{
}

impl<A> Trainable for A where
    A: Layers + AutodiffBackend<InnerBackend: Layers<Frozen = <A as Layers>::Frozen>>
{
}

pub type Inner<A> = <A as AutodiffBackend>::InnerBackend;

/// A tensor that no gradient flows through.
pub type Plain<A> = Rows<Inner<A>>;

/// A model as it stands at one step.
pub struct Model<'a, A: Trainable> {
    pub objective: &'a Objective<'a>,
    pub tuning: Tuning<Inner<A>, &'a Base<Inner<A>>>,
}

/// Adds `terms` to `sums`, name by name.
pub fn accumulate<B: Layers>(sums: &mut Parameters<B>, terms: Parameters<B>) {
    for (name, term) in terms {
        let sum = match sums.remove(&name) {
            Some(sum) => sum + term,
            None => term,
        };
        sums.insert(name, sum);
    }
}

impl<A: Trainable> Model<'_, A> {
    pub fn network(&self) -> Network<Inner<A>, Layer<Inner<A>>> {
        Network::new(&self.objective.config, &self.tuning)
    }

    /// The shard's share of the loss, and of the gradient of each weight that it reaches.
    pub fn gradients(
        &self,
        shard: &Shard,
        total: f32,
        recompute: bool,
    ) -> (Plain<A>, Parameters<Inner<A>>) {
        let mut grads = Parameters::new();
        let loss = if recompute {
            self.by_block(shard, total, &mut grads)
        } else {
            self.sweep(|_| true, &mut grads, |network| self.objective.loss(network, shard, total)).0
        };
        (loss, grads)
    }

    fn by_block(&self, shard: &Shard, total: f32, grads: &mut Parameters<Inner<A>>) -> Plain<A> {
        let (network, mut inputs) = (self.network(), Vec::new());
        let mut x = shard.embed(&network);
        for layer in 0..self.objective.config.layers {
            inputs.push(x.clone());
            x = shard.block(&network, layer, x);
        }
        let leaf = |x: Plain<A>| Rows::<A>::from_inner(x).require_grad();
        let slope = |x: Rows<A>, mut all| x.grad_remove(&mut all).expect("the loss depends on it");
        // The gradient of this sum is what came back to `y`.
        let against =
            |y: Rows<A>, grad: Plain<A>| (y * Rows::from_inner(grad)).sum().reshape([1, 1]);
        let outside = |name: &str| !name.starts_with("blocks.");

        let x = leaf(x);
        let (loss, all) = self.sweep(outside, grads, |network| {
            self.objective.loss_after_blocks(network, shard, x.clone(), total)
        });
        let mut grad = slope(x, all);
        for (layer, x) in inputs.into_iter().map(leaf).enumerate().rev() {
            let prefix = format!("blocks.{layer}.");
            let block = |network: &_| against(shard.block(network, layer, x.clone()), grad);
            let (_, all) = self.sweep(|name| name.starts_with(&prefix), grads, block);
            grad = slope(x, all);
        }
        if self.tuning.base.is_none() {
            self.sweep(outside, grads, |network| against(shard.embed(network), grad));
        }
        loss
    }

    /// Differentiates `loss`, and adds the gradients of the weights that `learn` to `sums`.
    fn sweep(
        &self,
        learn: impl Fn(&str) -> bool,
        sums: &mut Parameters<Inner<A>>,
        loss: impl FnOnce(&Network<A, Layer<A>>) -> Rows<A>,
    ) -> (Plain<A>, A::Gradients) {
        let track = |(name, value): (&String, &Plain<A>)| {
            (name.clone(), Rows::<A>::from_inner(value.clone()).set_require_grad(learn(name)))
        };
        let tuning = Tuning {
            parameters: self.tuning.parameters.iter().map(track).collect(),
            base: self.tuning.base.map(Base::tracked::<A>),
            mixed: self.tuning.mixed,
        };
        let loss = loss(&Network::new(&self.objective.config, &tuning));
        let mut all = loss.backward();
        let parameters = tuning.parameters.into_iter();
        let grads =
            parameters.filter_map(|(name, value)| Some((name, value.grad_remove(&mut all)?)));
        accumulate(sums, grads.collect());
        (loss.inner(), all)
    }
}

/// The loss and the gradients of a job's first batch on the CPU, for checking against a peer.
pub fn on_cpu(job: &Job) -> Result<(f32, Tensors), Error> {
    let (config, batch) = (checked_config(job.start)?, job.dataset.batch(0));
    let (objective, mixed) =
        (Objective::new(config.clone(), job.dataset), job.recipe.mixed_precision);
    let base = job.base.map(|base| Base::new(&config, base, mixed, &FlexDevice)).transpose()?;
    let on_device = |(name, weight): (&String, &Weight)| {
        (name.clone(), upload(Matrix::clone(&weight.widened()), &FlexDevice))
    };
    let parameters = job.start.weights.iter().map(on_device).collect();
    let tuning = Tuning { parameters, base: base.as_ref(), mixed };
    let shard = Shard::new(&config, &batch, Dropout::default())?;
    let model = Model::<Autodiff<Flex>> { objective: &objective, tuning };
    let (loss, grads) = model.gradients(&shard, total_weight(&batch), job.recompute);
    let grads = grads.into_iter().map(|(name, grad)| (name, Weight::F32(download(grad))));
    Ok((download(loss).values[0], grads.collect()))
}
