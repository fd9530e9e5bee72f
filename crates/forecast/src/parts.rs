//! Divides a question, so that a target beyond its training range is asked for on a scale of the
//! patient's own.
//!
//! On the trained scale a glucose of 1,200 reads as the highest level, as one of 500 does, and no
//! answer can lie above that level.

use std::borrow::Cow;

use crate::{ANONYMOUS, Ask, Schema, Window};

/// The targets that are within their range, or else one that is not, as the anonymous variable.
pub struct Part<'a> {
    /// Where its ids stand among those of the whole question.
    pub places: Vec<usize>,
    pub window: Cow<'a, Window>,
    ids: Vec<u32>,
    anonymous: Option<&'a str>,
    whole: Ask<'a>,
}

impl Part<'_> {
    pub fn ask(&self) -> Ask<'_> {
        Ask { window: &self.window, ids: &self.ids, anonymous: self.anonymous, ..self.whole }
    }
}

pub fn parts<'a>(schema: &'a Schema, whole: Ask<'a>) -> Vec<Part<'a>> {
    let (window, anonymous) = (Cow::Borrowed(whole.window), whole.anonymous);
    let mut parts = vec![Part { places: Vec::new(), window, ids: Vec::new(), anonymous, whole }];
    for (place, &id) in whole.ids.iter().enumerate() {
        if let Some(channel) = schema.out_of_range(whole.window, id) {
            let mut window = whole.window.clone();
            window.anonymise(id);
            let (window, anonymous) = (Cow::Owned(window), Some(channel.variable.as_str()));
            parts.push(Part {
                places: vec![place],
                window,
                ids: vec![ANONYMOUS],
                anonymous,
                whole,
            });
        } else {
            parts[0].places.push(place);
            parts[0].ids.push(id);
        }
    }
    parts.retain(|part| !part.ids.is_empty());
    parts
}
