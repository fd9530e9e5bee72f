//! Reads and writes a bundle's bytes.

use std::collections::{BTreeMap, HashMap};

use half::f16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::{Bundle, Int8Matrix, Matrix, Weight};

/// The newest format that this release writes and reads.
pub const FORMAT_VERSION: u32 = 1;

/// The one metadata entry. A second would be written in a random order.
const METADATA_KEY: &str = "wardcast";

/// An int8 matrix keeps its row scales in a tensor with this suffix.
const SCALES: &str = ":scales";

/// Why a bundle could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this is not a whole model file: it is cut off, or of another type ({0})")]
    Container(#[from] SafeTensorError),
    #[error("this safetensors file is not a Wardcast bundle")]
    Foreign,
    #[error(
        "this bundle has format {0}, and this release reads up to {FORMAT_VERSION}: update Wardcast"
    )]
    Newer(u32),
    #[error("this bundle was changed or damaged after it was written: its hash does not match")]
    Altered,
    #[error("this bundle's header is unreadable: {0}")]
    Header(#[from] serde_json::Error),
    #[error("this bundle's weight \"{0}\" has an unsupported type or shape")]
    Weight(String),
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u32,
    hash: String,
    /// JSON inside JSON, so that the hash covers exactly the stored text.
    header: String,
}

type Views<'a> = BTreeMap<String, TensorView<'a>>;

impl Bundle {
    /// Reads a bundle and checks its hash. Nothing is allocated beyond what `bytes` holds.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let (_, metadata) = SafeTensors::read_metadata(bytes)?;
        let entry = metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let entry = entry.ok_or(Error::Foreign)?;
        let Version { format } = serde_json::from_str(entry)?;
        if format > FORMAT_VERSION {
            return Err(Error::Newer(format));
        }
        let envelope: Envelope = serde_json::from_str(entry)?;
        let views: Views = SafeTensors::deserialize(bytes)?.tensors().into_iter().collect();
        if format == 0 || hash(&envelope.header, &views) != envelope.hash {
            return Err(Error::Altered);
        }
        let weights = views.keys().filter(|name| !name.ends_with(SCALES)).map(|name| {
            let weight = read_weight(name, &views).ok_or_else(|| Error::Weight(name.clone()))?;
            Ok((name.clone(), weight))
        });
        let weights = weights.collect::<Result<_, Error>>()?;
        Ok(Self { header: serde_json::from_str(&envelope.header)?, weights })
    }

    /// The file's bytes. Equal bundles give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        self.with_views(|header, views| {
            let envelope = Envelope { format: FORMAT_VERSION, hash: hash(&header, &views), header };
            let entry = (METADATA_KEY.to_owned(), serde_json::to_string(&envelope)?);
            Ok(safetensors::serialize(views, Some(HashMap::from([entry])))?)
        })
    }

    /// The hash that identifies this bundle's content.
    pub fn hash(&self) -> Result<String, Error> {
        self.with_views(|header, views| Ok(hash(&header, &views)))
    }

    fn with_views<T>(
        &self,
        finish: impl FnOnce(String, Views) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let narrow = |weight: &Weight| match weight {
            Weight::F16(matrix) => matrix.values.iter().copied().map(f16::from_f32).collect(),
            _ => Vec::new(),
        };
        let halves: Vec<Vec<f16>> = self.weights.values().map(narrow).collect();
        let mut views = Views::new();
        for ((name, weight), halves) in self.weights.iter().zip(&halves) {
            let (dtype, data) = match weight {
                Weight::F32(matrix) => (Dtype::F32, bytemuck::cast_slice(&matrix.values)),
                Weight::F16(_) => (Dtype::F16, bytemuck::cast_slice(halves)),
                Weight::Int8(Int8Matrix { values, scales, .. }) => {
                    let data = bytemuck::cast_slice(scales);
                    let view = TensorView::new(Dtype::F32, vec![scales.len()], data)?;
                    views.insert(format!("{name}{SCALES}"), view);
                    (Dtype::I8, bytemuck::cast_slice(values))
                }
            };
            views.insert(name.clone(), TensorView::new(dtype, weight.shape().to_vec(), data)?);
        }
        finish(serde_json::to_string(&self.header)?, views)
    }
}

fn hash(header: &str, views: &Views) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(header.as_bytes());
    for (name, view) in views {
        let shape: Vec<String> = view.shape().iter().map(usize::to_string).collect();
        hasher.update(format!("\0{name}\0{}\0{}\0", view.dtype(), shape.join("x")).as_bytes());
        hasher.update(view.data());
    }
    hasher.finalize().to_hex().to_string()
}

fn read_weight(name: &str, views: &Views) -> Option<Weight> {
    let view = views.get(name)?;
    let &[rows, columns] = view.shape() else { return None };
    match view.dtype() {
        Dtype::F32 => Some(Weight::F32(Matrix::new(rows, columns, elements(view)))),
        Dtype::F16 => {
            let values = elements::<f16>(view).into_iter().map(f16::to_f32).collect();
            Some(Weight::F16(Matrix::new(rows, columns, values)))
        }
        Dtype::I8 => {
            let scales = views.get(&format!("{name}{SCALES}"))?;
            (scales.dtype() == Dtype::F32 && scales.shape() == [rows]).then(|| {
                let (values, scales) = (elements(view), elements(scales));
                Weight::Int8(Int8Matrix { columns, values, scales })
            })
        }
        _ => None,
    }
}

/// Copies a tensor's elements, which need not be aligned in the file.
fn elements<T: bytemuck::Pod>(view: &TensorView) -> Vec<T> {
    view.data().chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}
