//! The loop itself, for any backend.
//!
//! A batch is cut into shards, and each thread takes whole shards forward and back. That
//! parallelises every operation, with no synchronisation inside one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bundle::{Bundle, Weight};
use burn_tensor::backend::AutodiffBackend;
use decoder::network::Parameters;
use decoder::ops::{Dropout, Layers, Rows, download, upload};
use decoder::{Example, Recipe, weights};
use rayon::prelude::*;

use crate::checkpoint::Folder;
use crate::loss::{Objective, shards, total_weight};
use crate::optimizer::{Learner, moment_count, square_sum};
use crate::{BEST, Error, Job, LAST, Progress, Validation, Watcher};

/// The most work that a kill can lose.
const SAVE_EVERY: Duration = Duration::from_secs(60);

/// A backend that can differentiate the decoder's operations.
pub trait Trainable: Layers + AutodiffBackend<InnerBackend: Layers> {}

impl<A: Layers + AutodiffBackend<InnerBackend: Layers>> Trainable for A {}

/// A tensor that no gradient flows through.
type Plain<A> = Rows<<A as AutodiffBackend>::InnerBackend>;

/// One shard's share of the loss, and of each weight's gradient if it has one.
type Share<A> = (Plain<A>, Vec<Option<Plain<A>>>);

pub fn run<A: Trainable>(
    job: Job,
    device: &A::Device,
    shard_rows: usize,
    watch: Watcher,
) -> Result<Progress, Error> {
    check(job.recipe)?;
    if total_weight(job.curriculum.validation()) <= 0.0 {
        return Err(Error::NoTargets("validation"));
    }
    let (folder, resumed) = Folder::open(&job)?;
    let (checkpoint, mut progress) =
        resumed.unwrap_or_else(|| (job.start.clone(), Progress::default()));
    let config = weights::checked_config(&checkpoint)?;
    let biases = (0..config.outputs.len()).map(|output| job.curriculum.bias(output)).collect();
    let objective = Objective { config: &config, biases };
    let learners = load(&checkpoint, &objective, job.recipe, progress.step > 0, device);
    let mut trainer = Trainer::<A> { job, objective, device, shard_rows, learners };
    drop(checkpoint);

    let mut saved = Instant::now();
    let mut running = watch(&progress).is_continue();
    while running && progress.step < job.recipe.steps {
        let batch = job.curriculum.batch(progress.step);
        progress.recent_losses.push(trainer.step(&batch, progress.step)?);
        progress.rows += batch.iter().map(|example| example.sequence.len() as u64).sum::<u64>();
        progress.step += 1;

        let step = progress.step;
        let due = step.is_multiple_of(job.recipe.validate_every) || step == job.recipe.steps;
        if due {
            let losses = std::mem::take(&mut progress.recent_losses);
            let training_loss = losses.iter().sum::<f32>() / losses.len() as f32;
            progress.validations.push(Validation {
                step,
                training_loss,
                loss: trainer.validate(step)?,
            });
            if progress.best().is_some_and(|best| best.step == step) {
                folder.save(BEST, trainer.checkpoint(false, step)?, &progress)?;
            }
        }
        running = watch(&progress).is_continue();
        if due || !running || saved.elapsed() > SAVE_EVERY {
            folder.save(LAST, trainer.checkpoint(true, step)?, &progress)?;
            saved = Instant::now();
        }
    }
    Ok(progress)
}

fn check(recipe: &Recipe) -> Result<(), Error> {
    let rules = [
        (
            recipe.steps > 0 && recipe.batch > 0 && recipe.validate_every > 0,
            "steps, batch and validate_every must be 1 or more",
        ),
        (recipe.learning_rate > 0.0, "learning_rate must be above 0"),
        ((0.0..1.0).contains(&recipe.dropout), "dropout must be at least 0 and below 1"),
        (
            recipe.weight_decay >= 0.0 && recipe.clip >= 0.0,
            "weight_decay and clip cannot be negative",
        ),
    ];
    rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::Recipe(rule)))
}

fn moment_name(weight: &str, index: usize) -> String {
    format!("moments.{index}.{weight}")
}

fn load<B: Layers>(
    checkpoint: &Bundle,
    objective: &Objective,
    recipe: &Recipe,
    resumed: bool,
    device: &B::Device,
) -> Vec<Learner<B>> {
    let stored = |name: &str| {
        checkpoint.weights.get(name).map(|weight| upload(weight.widened().into_owned(), device))
    };
    let learner = |slot: weights::Slot| {
        let zeros = || Rows::zeros(slot.shape, device);
        let moment = |index| {
            stored(&moment_name(&slot.name, index)).filter(|_| resumed).unwrap_or_else(zeros)
        };
        let moments = (0..moment_count(slot.role, recipe.optimizer)).map(moment).collect();
        Learner { value: stored(&slot.name).unwrap_or_else(zeros), moments, slot }
    };
    objective.config.slots().into_iter().map(learner).collect()
}

struct Trainer<'a, A: Trainable> {
    job: Job<'a>,
    objective: Objective<'a>,
    device: &'a A::Device,
    shard_rows: usize,
    learners: Vec<Learner<A::InnerBackend>>,
}

impl<A: Trainable> Trainer<'_, A> {
    fn parameters<T: Layers>(&self, wrap: impl Fn(Plain<A>) -> Rows<T>) -> Parameters<T> {
        self.learners
            .iter()
            .map(|learner| (learner.slot.name.clone(), wrap(learner.value.clone())))
            .collect()
    }

    /// Learns from one batch, and returns its loss.
    fn step(&mut self, batch: &[Example], step: usize) -> Result<f32, Error> {
        let (recipe, total) = (self.job.recipe, total_weight(batch));
        if total <= 0.0 {
            return Err(Error::NoTargets("training"));
        }
        let dropout = Dropout { rate: recipe.dropout, key: recipe.seed }.part(step);
        let shards = shards(batch, self.shard_rows).into_par_iter().with_max_len(1).enumerate();
        let shards = shards.filter(|(_, shard)| total_weight(shard) > 0.0);
        let shards = shards.map(|(index, shard)| self.gradients(shard, total, dropout.part(index)));
        let shards: Vec<Share<A>> = shards.collect::<Result<_, _>>()?;

        let (mut losses, mut parts) = (Vec::new(), vec![Vec::new(); self.learners.len()]);
        for (loss, grads) in shards {
            losses.push(loss);
            parts.iter_mut().zip(grads).for_each(|(parts, grad)| parts.extend(grad));
        }
        let grads = parts.into_par_iter().zip(&self.learners).map(|(parts, learner)| {
            let grad = self.sum(parts, learner.slot.shape);
            (square_sum(grad.clone()), grad)
        });
        let (squares, grads): (Vec<_>, Vec<_>) = grads.unzip();
        let totals =
            download(Rows::cat(vec![self.sum(losses, [1, 1]), self.sum(squares, [1, 1])], 0));
        let (loss, norm) = (totals.values[0], totals.values[1].sqrt());
        if !(loss + norm).is_finite() {
            return Err(Error::Diverged(step + 1));
        }

        let clipped = (recipe.clip > 0.0 && norm > recipe.clip).then(|| recipe.clip / norm);
        let learners =
            std::mem::take(&mut self.learners).into_par_iter().zip(grads).with_max_len(1);
        let update = |(learner, grad): (Learner<A::InnerBackend>, Plain<A>)| {
            learner.update(clipped.into_iter().fold(grad, Rows::mul_scalar), recipe, step)
        };
        self.learners = learners.map(update).collect();
        Ok(loss)
    }

    fn gradients(
        &self,
        shard: &[Example],
        total: f32,
        dropout: Dropout,
    ) -> Result<Share<A>, Error> {
        let parameters = self.parameters(|value| Rows::<A>::from_inner(value).require_grad());
        let loss = self.objective.loss(&parameters, shard, total, dropout, self.device)?;
        let mut grads = loss.backward();
        let grads = self
            .learners
            .iter()
            .map(|learner| parameters[&learner.slot.name].grad_remove(&mut grads));
        Ok((loss.inner(), grads.collect()))
    }

    fn sum(&self, terms: Vec<Plain<A>>, shape: [usize; 2]) -> Plain<A> {
        terms
            .into_iter()
            .reduce(|sum, term| sum + term)
            .unwrap_or_else(|| Rows::zeros(shape, self.device))
    }

    fn validate(&self, step: usize) -> Result<f32, Error> {
        let (examples, parameters) =
            (self.job.curriculum.validation(), self.parameters(|value| value));
        let total = total_weight(examples);
        let loss =
            |shard| self.objective.loss(&parameters, shard, total, Dropout::default(), self.device);
        let losses = shards(examples, self.shard_rows)
            .into_par_iter()
            .map(loss)
            .collect::<Result<_, _>>()?;
        let loss = download(self.sum(losses, [1, 1])).values[0];
        if loss.is_finite() { Ok(loss) } else { Err(Error::Diverged(step)) }
    }

    /// The model as it is now, unless it has diverged.
    fn checkpoint(&self, with_moments: bool, step: usize) -> Result<Bundle, Error> {
        let mut weights = BTreeMap::new();
        let stored = |tensor: &Plain<A>| Weight::F32(download(tensor.clone()));
        for Learner { slot, value, moments } in &self.learners {
            weights.insert(slot.name.clone(), stored(value));
            for (index, moment) in moments.iter().enumerate().filter(|_| with_moments) {
                weights.insert(moment_name(&slot.name, index), stored(moment));
            }
        }
        let checkpoint = Bundle { header: self.job.start.header.clone(), weights };
        weights::checked_config(&checkpoint).map_err(|_| Error::Diverged(step))?;
        Ok(checkpoint)
    }
}
