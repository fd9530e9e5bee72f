//! Gives Burn's autodiff the tuned derivative of each tuned operation.

use std::sync::{Arc, Mutex, PoisonError};

use bundle::Matrix;
use burn_autodiff::Autodiff;
use burn_autodiff::checkpoint::base::Checkpointer;
use burn_autodiff::checkpoint::strategy::NoCheckpointing;
use burn_autodiff::grads::Gradients;
use burn_autodiff::ops::{Backward, Ops, OpsKind};
use burn_flex::{Flex, FlexDevice};
use burn_tensor::{Tensor, TensorPrimitive};

use super::frozen::Frozen;
use super::tensor::{Host, tensor};
use super::{attention, rowwise};
use crate::ops::{Activation, Dropout, Ids, Layers, Packing, Rows, download};

type Tracked = Rows<Autodiff<Flex>>;

impl Layers for Autodiff<Flex> {
    type Frozen = Frozen;

    fn freeze(weight: Matrix, mixed: bool, _: &FlexDevice) -> Frozen {
        Frozen::new(weight, mixed)
    }

    fn project_frozen(x: Tracked, weight: &Frozen, residual: Option<Tracked>) -> Tracked {
        let (output, weight) =
            (weight.forward(value(&x), residual.as_ref().map(value)), weight.clone());
        track([Some(x), residual], output, move |grad, needed| {
            [needed[0].then(|| weight.backward(grad.clone())), needed[1].then_some(grad)]
        })
    }

    fn gather(table: Tracked, ids: &Ids) -> Tracked {
        let (output, shape, ids) = (Flex::gather(value(&table), ids), table.dims(), ids.clone());
        track([Some(table)], output, move |grad, _| {
            [Some(tensor(rowwise::gather_backward(&Host::new(grad), shape, &ids), shape[1]))]
        })
    }

    fn project(
        x: Tracked,
        weight: Tracked,
        bias: Option<Tracked>,
        residual: Option<Tracked>,
    ) -> Tracked {
        let (input, matrix) = (value(&x), value(&weight));
        let output = Flex::project(
            input.clone(),
            matrix.clone(),
            bias.as_ref().map(value),
            residual.as_ref().map(value),
        );
        track([Some(x), Some(weight), bias, residual], output, move |grad, needed| {
            [
                needed[0].then(|| Flex::project(grad.clone(), matrix.transpose(), None, None)),
                needed[1].then(|| {
                    Flex::project(grad.clone().transpose(), input.transpose(), None, None)
                }),
                needed[2].then(|| column_sums(&grad)),
                needed[3].then_some(grad),
            ]
        })
    }

    fn norm(x: Tracked, gain: Tracked, bias: Option<Tracked>, eps: f32) -> Tracked {
        let (input, factors, centre) = (value(&x), value(&gain), bias.is_some());
        let output = Flex::norm(input.clone(), factors.clone(), bias.as_ref().map(value), eps);
        track([Some(x), Some(gain), bias], output, move |grad, needed| {
            let bias_grad = needed[2].then(|| column_sums(&grad));
            let mut grad = download(grad);
            let gain_grad = rowwise::norm_backward(
                &mut grad.values,
                &Host::new(input),
                &Host::new(factors),
                centre,
                eps,
            );
            [
                Some(tensor(grad.values, grad.columns)),
                Some(tensor(gain_grad, grad.columns)),
                bias_grad,
            ]
        })
    }

    fn activate(x: Tracked, activation: Activation) -> Tracked {
        let input = value(&x);
        track([Some(x)], Flex::activate(input.clone(), activation), move |grad, _| {
            let mut input = download(input);
            rowwise::activate_backward(
                &Host::new(grad),
                &mut input.values,
                input.columns,
                activation,
            );
            [Some(tensor(input.values, input.columns))]
        })
    }

    fn self_attention(qkv: Tracked, packing: &Arc<Packing>, dropout: Dropout) -> Tracked {
        let (input, packing) = (value(&qkv), packing.clone());
        track(
            [Some(qkv)],
            Flex::self_attention(input.clone(), &packing, dropout),
            move |grad, _| {
                let grad =
                    attention::backward(&Host::new(grad), &Host::new(input), &packing, dropout);
                [Some(tensor(grad, packing.heads.qkv_width()))]
            },
        )
    }

    fn cross_entropy(logits: Tracked, classes: &[u32]) -> Tracked {
        let (input, classes) = (value(&logits), classes.to_vec());
        track([Some(logits)], Flex::cross_entropy(input.clone(), &classes), move |grad, _| {
            let mut input = download(input);
            rowwise::cross_entropy_backward(&Host::new(grad), &mut input.values, &classes);
            [Some(tensor(input.values, input.columns))]
        })
    }
}

fn value(tracked: &Tracked) -> Rows<Flex> {
    tracked.clone().inner()
}

fn column_sums(grad: &Rows<Flex>) -> Rows<Flex> {
    let grad = Host::new(grad.clone());
    tensor(rowwise::column_sums(&grad, grad.columns()), grad.columns())
}

/// Takes the output's gradient and which inputs need one, and returns theirs. It runs once, so
/// it may overwrite what it saved.
type Rule<const N: usize> =
    Box<dyn FnOnce(Rows<Flex>, [bool; N]) -> [Option<Rows<Flex>>; N] + Send>;

/// A rule in the form that Burn asks of a backward step's state.
#[derive(Clone)]
struct Saved<const N: usize>(Arc<Mutex<Option<Rule<N>>>>);

impl<const N: usize> std::fmt::Debug for Saved<N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Saved")
    }
}

#[derive(Debug)]
struct RunRule;

impl<const N: usize> Backward<Flex, N> for RunRule {
    type State = Saved<N>;

    fn backward(self, ops: Ops<Saved<N>, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let rule = ops.state.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        let rule = rule.expect("Burn runs each backward step once");
        let grad = Tensor::from_primitive(TensorPrimitive::Float(grads.consume::<Flex>(&ops.node)));
        let results = rule(grad, ops.parents.each_ref().map(Option::is_some));
        for (parent, grad) in ops.parents.into_iter().zip(results) {
            if let Some((parent, grad)) = parent.zip(grad) {
                grads.register::<Flex>(parent.id, grad.into_primitive().tensor());
            }
        }
    }
}

/// Records that `output` came from `inputs`, and how to go back.
fn track<const N: usize>(
    inputs: [Option<Tracked>; N],
    output: Rows<Flex>,
    rule: impl FnOnce(Rows<Flex>, [bool; N]) -> [Option<Rows<Flex>>; N] + Send + 'static,
) -> Tracked {
    // An absent input is a constant, which Burn gives no gradient.
    let inputs = inputs.map(|input| input.unwrap_or_else(|| Tensor::empty([1, 1], &FlexDevice)));
    let inputs = inputs.map(|input| input.into_primitive().tensor());
    let nodes = inputs.each_ref().map(|input| input.node.clone());
    let output = output.into_primitive().tensor();
    let output = match RunRule.prepare::<NoCheckpointing>(nodes).compute_bound().stateful() {
        OpsKind::Tracked(step) => {
            step.finish(Saved(Arc::new(Mutex::new(Some(Box::new(rule))))), output)
        }
        OpsKind::UnTracked(step) => step.finish(output),
    };
    Tensor::from_primitive(TensorPrimitive::Float(output))
}
