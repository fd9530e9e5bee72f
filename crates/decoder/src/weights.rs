//! The names and shapes of a decoder's weights, and whole sets of them.

use std::collections::BTreeMap;

use bundle::{Bundle, Card, Header, Kind, Matrix, Precision, Tensors, Weight};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::{Config, Error, Family, Readout};

/// What a weight is for, which decides how it starts, learns and is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An embedding or an output, with one row an id.
    Table,
    /// The curves that a smooth table of this many ids mixes.
    Curves(usize),
    /// A layer's matrix, `[outputs, inputs]`.
    Matrix,
    /// A layer's matrix that writes into the residual stream.
    Residual,
    /// The second factor of a LoRA update, which starts at zero.
    Update,
    Gain,
    Bias,
}

/// One weight of a decoder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub name: String,
    pub shape: [usize; 2],
    pub role: Role,
}

impl Slot {
    /// Whether this is one of a block's matrices.
    pub fn is_layer(&self) -> bool {
        matches!(self.role, Role::Matrix | Role::Residual | Role::Update)
    }

    /// The two factors of a layer's LoRA update, in the order in which they are applied.
    pub(crate) fn factors(&self, rank: usize) -> Option<[Self; 2]> {
        let [outputs, inputs] = self.shape;
        let factors = [("a", [rank, inputs], Role::Matrix), ("b", [outputs, rank], Role::Update)];
        let slot = |(end, shape, role)| Self { name: format!("{}.{end}", self.name), shape, role };
        self.is_layer().then(|| factors.map(slot))
    }
}

/// A matrix or a gain, and the bias that goes with it in GPT-2.
pub(crate) struct Affine {
    pub weight: Slot,
    pub bias: Option<Slot>,
}

impl Config {
    fn table(&self, name: String, size: usize, curves: Option<usize>) -> Slot {
        let role = if curves.is_some() { Role::Curves(size) } else { Role::Table };
        Slot { name, shape: [curves.unwrap_or(size), self.width], role }
    }

    fn affine(&self, name: &str, shape: [usize; 2], role: Role) -> Affine {
        let outputs = if role == Role::Gain { shape[1] } else { shape[0] };
        let bias = Slot { name: format!("{name}.bias"), shape: [1, outputs], role: Role::Bias };
        let weight = Slot { name: format!("{name}.weight"), shape, role };
        Affine { weight, bias: (self.family == Family::Gpt2).then_some(bias) }
    }

    /// The embedding tables, in the order in which they are joined.
    pub(crate) fn table_slots(&self) -> Vec<Slot> {
        let fields = self.fields.iter();
        let fields = fields
            .map(|field| self.table(format!("fields.{}", field.name), field.size, field.curves));
        let learned = self.family == Family::Gpt2;
        fields
            .chain(learned.then(|| self.table("positions".into(), self.positions, None)))
            .collect()
    }

    /// One block's weights, in the order in which it uses them.
    pub(crate) fn block_slots(&self, layer: usize) -> [Affine; 6] {
        let (width, hidden) = (self.width, self.hidden);
        [
            ("attention_norm", [1, width], Role::Gain),
            ("qkv", [self.attention().qkv_width(), width], Role::Matrix),
            ("out", [width, self.attention().width()], Role::Residual),
            ("feed_norm", [1, width], Role::Gain),
            ("up", [hidden * self.activation().inputs(), width], Role::Matrix),
            ("down", [width, hidden], Role::Residual),
        ]
        .map(|(name, shape, role)| self.affine(&format!("blocks.{layer}.{name}"), shape, role))
    }

    pub(crate) fn final_norm_slots(&self) -> Affine {
        self.affine("norm", [1, self.width], Role::Gain)
    }

    pub fn output_slot(&self, index: usize) -> Slot {
        let output = &self.outputs[index];
        let name = format!("outputs.{}", output.name);
        match output.readout {
            Readout::Own => self.table(name, output.size, None),
            Readout::Smooth(curves) => self.table(name, output.size, Some(curves)),
            Readout::Tied(field) => self.table_slots().swap_remove(field),
        }
    }

    /// Every weight, once.
    pub fn slots(&self) -> Vec<Slot> {
        let whole = self.whole_slots();
        let Some(rank) = self.lora_rank else { return whole };
        whole.iter().filter_map(|slot| slot.factors(rank)).flatten().collect()
    }

    /// The weights of the whole model, even if this is an adapter's configuration.
    pub fn whole_slots(&self) -> Vec<Slot> {
        let mut slots = self.table_slots();
        let blocks = (0..self.layers).flat_map(|layer| self.block_slots(layer));
        for Affine { weight, bias } in blocks.chain([self.final_norm_slots()]) {
            slots.extend([weight].into_iter().chain(bias));
        }
        let untied = |&index: &usize| !matches!(self.outputs[index].readout, Readout::Tied(_));
        slots.extend((0..self.outputs.len()).filter(untied).map(|index| self.output_slot(index)));
        slots
    }
}

/// The value of each of `curves` smooth functions at each of `size` evenly spaced ids: a line,
/// a parabola, and overlapping Gaussian bumps.
pub(crate) fn curve_basis(size: usize, curves: usize) -> Matrix {
    let spread = |index: usize, count: usize| 6.0 * index as f32 / (count - 1) as f32 - 3.0;
    let bumps = curves - 2;
    Matrix::from_fn(size, curves, |id, curve| {
        let z = spread(id, size);
        match curve {
            0 => z,
            1 => z * z / 2.0,
            _ => (-0.5 * ((z - spread(curve - 2, bumps)) * (bumps - 1) as f32 / 6.0).powi(2)).exp(),
        }
    })
}

/// A bundle of seeded random weights, initialised as GPT-2's are.
pub fn untrained(
    kind: Kind,
    card: Card,
    config: &Config,
    task: serde_json::Value,
    seed: u64,
) -> Result<Bundle, Error> {
    config.check()?;
    let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
    let mut weights = BTreeMap::new();
    for Slot { name, shape: [rows, columns], role } in config.slots() {
        let matrix = Matrix::from_fn(rows, columns, |_, _| {
            let noise = 0.02 * random.sample::<f32, _>(StandardNormal);
            match role {
                Role::Gain => 1.0,
                Role::Bias | Role::Update => 0.0,
                Role::Residual => noise / (2.0 * config.layers as f32).sqrt(),
                Role::Table | Role::Curves(_) | Role::Matrix => noise,
            }
        });
        weights.insert(name, Weight::F32(matrix));
    }
    let (config, progress) = (serde_json::to_value(config)?, serde_json::Value::Null);
    Ok(Bundle { header: Header { kind, card, config, task, progress }, weights })
}

/// Starts `new` from what `old` has learned. A table that has grown keeps its fresh last rows.
pub fn inherit(new: &mut Bundle, old: &Bundle) -> Result<(), Error> {
    for (name, weight) in &mut new.weights {
        let Some(learned) = old.weights.get(name).map(Weight::widened) else { continue };
        let mut matrix = weight.widened().into_owned();
        if learned.columns != matrix.columns || learned.rows > matrix.rows {
            return Err(Error::Weight(name.clone()));
        }
        matrix.values[..learned.values.len()].copy_from_slice(&learned.values);
        *weight = Weight::F32(matrix);
    }
    Ok(())
}

/// A bundle's configuration, once its weights are known to match it.
pub fn checked_config(bundle: &Bundle) -> Result<Config, Error> {
    let config = Config::of(&bundle.header)?;
    check(config.slots(), &bundle.weights)?;
    Ok(config)
}

/// Refuses weights that do not fill `slots`.
pub fn check(slots: Vec<Slot>, weights: &Tensors) -> Result<(), Error> {
    slots.into_iter().try_for_each(|slot| match weights.get(&slot.name) {
        Some(weight) if weight.shape() == slot.shape && weight.is_finite() => Ok(()),
        _ => Err(Error::Weight(slot.name)),
    })
}

/// The model in a checkpoint, without the trainer's state, and with its large matrices rounded.
/// What suffers most from rounding keeps at least eight bits: the tables, and `qkv` and `down` in
/// the last third of the blocks.
pub fn export(checkpoint: &Bundle, precision: Precision) -> Result<Bundle, Error> {
    let config = checked_config(checkpoint)?;
    let late = (config.layers - config.layers / 3..config.layers).map(|at| config.block_slots(at));
    let late: Vec<Slot> = late.flat_map(|[_, qkv, .., down]| [qkv.weight, down.weight]).collect();
    let weights = config.slots().into_iter().map(|slot| {
        let delicate = slot.role == Role::Table || late.contains(&slot);
        let stored_as = match slot.role {
            _ if delicate && precision == Precision::Int4 => Precision::Int8,
            Role::Table | Role::Matrix | Role::Residual | Role::Update => precision,
            Role::Curves(_) | Role::Gain | Role::Bias => Precision::F32,
        };
        let weight = checkpoint.weights[&slot.name].at(stored_as);
        (slot.name, weight)
    });
    let header = Header { progress: serde_json::Value::Null, ..checkpoint.header.clone() };
    Ok(Bundle { header, weights: weights.collect() })
}
