//! The loop itself, for any backend.
//!
//! A batch is cut into shards, and each thread takes whole shards forward and back. That
//! parallelises every operation, with no synchronisation inside one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bundle::{Bundle, Weight};
use decoder::ops::{Dropout, Layers, Rows, download, upload};
use decoder::tuning::{Base, Parameters, Tuning};
use decoder::{Example, Recipe, weights};
use rayon::prelude::*;

use crate::checkpoint::Folder;
use crate::gradients::{Inner, Model, Plain, Trainable, accumulate};
use crate::loss::{Objective, Shard, shards, total_weight};
use crate::optimizer::{Learner, moment_count, square_sum};
use crate::{BEST, Error, Job, LAST, Progress, Validation, Watcher};

/// The most work that a kill can lose.
const SAVE_EVERY: Duration = Duration::from_secs(60);

/// Shards run side by side only while their gradients take less than this, or are one a thread.
const GRADIENT_BYTES: usize = 256 << 20;

/// Each shard's loss, and the gradients summed in the shards' order.
type Gradients<A> = (Vec<Plain<A>>, Parameters<Inner<A>>);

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
    if job.base.is_none() && config.lora_rank.is_some() {
        return Err(decoder::Error::Adapter.into());
    }
    let (objective, mixed) = (Objective::new(&config, job.curriculum), job.recipe.mixed_precision);
    let base = job.base.map(|base| Base::new(&config, base, mixed, device)).transpose()?;
    let learners = load(&checkpoint, &objective, job.recipe, progress.step > 0, device);
    let mut trainer = Trainer::<A> { job, objective, device, shard_rows, base, learners };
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
    base: Option<Base<Inner<A>>>,
    learners: Vec<Learner<Inner<A>>>,
}

impl<A: Trainable> Trainer<'_, A> {
    fn model(&self) -> Model<'_, A> {
        let own = self.learners.iter();
        let parameters = own.map(|own| (own.slot.name.clone(), own.value.clone())).collect();
        let (base, mixed) = (self.base.as_ref(), self.job.recipe.mixed_precision);
        Model { objective: &self.objective, tuning: Tuning { parameters, base, mixed } }
    }

    /// Learns from one batch, and returns its loss.
    fn step(&mut self, batch: &[Example], step: usize) -> Result<f32, Error> {
        let (recipe, total) = (self.job.recipe, total_weight(batch));
        if total <= 0.0 {
            return Err(Error::NoTargets("training"));
        }
        let dropout = Dropout { rate: recipe.dropout, key: recipe.seed }.part(step);
        let (losses, sums) = self.gradients(batch, total, dropout)?;
        let grads = self.learners.par_iter().map(|Learner { slot, .. }| {
            let grad = self.sum(Vec::from_iter(sums.get(&slot.name).cloned()), slot.shape);
            (square_sum(grad.clone()), grad)
        });
        let (squares, grads): (Vec<_>, Vec<_>) = grads.unzip();
        drop(sums);
        let totals =
            download(Rows::cat(vec![self.sum(losses, [1, 1]), self.sum(squares, [1, 1])], 0));
        let (loss, norm) = (totals.values[0], totals.values[1].sqrt());
        if !(loss + norm).is_finite() {
            return Err(Error::Diverged(step + 1));
        }

        let clipped = (recipe.clip > 0.0 && norm > recipe.clip).then(|| recipe.clip / norm);
        let learners =
            std::mem::take(&mut self.learners).into_par_iter().zip(grads).with_max_len(1);
        let update = |(learner, grad): (Learner<Inner<A>>, Plain<A>)| {
            learner.update(clipped.into_iter().fold(grad, Rows::mul_scalar), recipe, step)
        };
        self.learners = learners.map(update).collect();
        Ok(loss)
    }

    fn gradients(
        &self,
        batch: &[Example],
        total: f32,
        dropout: Dropout,
    ) -> Result<Gradients<A>, Error> {
        let mut shards: Vec<_> = shards(batch, self.shard_rows).into_iter().enumerate().collect();
        shards.retain(|(_, examples)| total_weight(examples) > 0.0);
        let bytes: usize =
            self.learners.iter().map(|own| 4 * own.value.shape().num_elements()).sum();
        let threads = rayon::current_num_threads();
        let together = (GRADIENT_BYTES / bytes / threads).max(1) * threads;
        let (model, mut losses, mut sums) = (self.model(), Vec::new(), Parameters::new());
        for shards in shards.chunks(together) {
            let share = |&(index, examples): &(usize, &[Example])| {
                let shard = Shard::new(self.objective.config, examples, dropout.part(index))?;
                Ok(model.gradients(&shard, total, self.job.recompute))
            };
            let shares = shards.par_iter().with_max_len(1).map(share);
            for (loss, grads) in shares.collect::<Result<Vec<_>, Error>>()? {
                losses.push(loss);
                accumulate(&mut sums, grads);
            }
        }
        Ok((losses, sums))
    }

    fn sum(&self, terms: Vec<Plain<A>>, shape: [usize; 2]) -> Plain<A> {
        terms
            .into_iter()
            .reduce(|sum, term| sum + term)
            .unwrap_or_else(|| Rows::zeros(shape, self.device))
    }

    fn validate(&self, step: usize) -> Result<f32, Error> {
        let (examples, model) = (self.job.curriculum.validation(), self.model());
        let total = total_weight(examples);
        let loss = |examples| {
            let shard = Shard::new(self.objective.config, examples, Dropout::default())?;
            Ok::<_, Error>(self.objective.loss(&model.network(), &shard, total))
        };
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
