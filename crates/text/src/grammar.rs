//! Which tokens may come next in an answer: its fixed text, and numbers within their limits.

use forecast::Error;

use crate::Voice;
use crate::answer::{Form, Variable};
use crate::language::shared;

/// The numbers of one sign that a slot takes, as multiples of their last decimal place.
#[derive(Clone, Copy, Debug)]
struct Magnitudes {
    least: u64,
    most: u64,
    decimals: usize,
}

impl Magnitudes {
    /// `None` if the variable cannot have this sign.
    fn of(variable: &Variable, negative: bool) -> Option<Self> {
        let factor = 10f64.powi(variable.decimals.into()) * if negative { -1.0 } else { 1.0 };
        let [a, b] = variable.limits.map(|end| end * factor);
        let least = (a.min(b) - 1e-6).ceil().max(f64::from(negative));
        let most = (a.max(b) + 1e-6).floor();
        let decimals = variable.decimals.into();
        (least <= most).then_some(Self { least: least as u64, most: most as u64, decimals })
    }

    /// Whether `text` starts one of these numbers, and whether it is one.
    fn allows(self, text: &str) -> (bool, bool) {
        let (whole, fraction) = text.split_once('.').map_or((text, None), |(a, b)| (a, Some(b)));
        let places = fraction.map_or(0, str::len);
        let malformed = fraction.is_some_and(|digits| digits.contains('.') || self.decimals == 0);
        let padded = whole.len() > 1 && whole.starts_with('0');
        if whole.is_empty() || whole.len() > 12 || places > self.decimals || malformed || padded {
            return (false, false);
        }
        let digits = text.bytes().filter(u8::is_ascii_digit);
        let so_far = digits.fold(0, |number, digit| 10 * number + u128::from(digit - b'0'));
        // Whether some way to add this many digits lands within the limits.
        let reaches = |more: usize| {
            let scale = 10u128.pow(more as u32);
            so_far * scale <= self.most.into() && (so_far + 1) * scale > self.least.into()
        };
        let can_lengthen = if fraction.is_none() && whole != "0" { 12 } else { 0 };
        let missing = self.decimals - places;
        ((missing..=missing + can_lengthen).any(reaches), missing == 0 && reaches(0))
    }
}

/// One way into a slot: the fixed text before it, with or without a minus sign.
struct Opening {
    tokens: Vec<u32>,
    /// `None` after the last slot.
    numbers: Option<Magnitudes>,
}

pub struct Grammar<'a> {
    numerals: &'a [(String, u32)],
    /// The tokens that every answer follows.
    pub prompt: Vec<u32>,
    /// For each slot, and then for the end.
    openings: Vec<Vec<Opening>>,
}

/// One reading of the tokens so far.
#[derive(Clone, Debug)]
struct Thread<'a> {
    /// What must come next.
    rest: &'a [u32],
    slot: usize,
    numbers: Option<Magnitudes>,
    /// The slot's number, once `rest` is written.
    text: String,
}

/// A place in an answer. It has several threads where a token could start several things.
#[derive(Clone, Debug)]
pub struct Cursor<'a>(Vec<Thread<'a>>);

impl<'a> Grammar<'a> {
    /// For answers in `form` that follow the text `before`. Fixed text is cut into tokens just as
    /// it would be in a whole answer.
    pub fn new(voice: &'a Voice, before: &str, form: &Form) -> Result<Self, Error> {
        let (mut slots, mut openings, mut prompt) =
            (form.slots(), Vec::new(), voice.encode(before)?);
        for (index, joint) in form.joints().into_iter().enumerate() {
            let signs = match slots.next() {
                Some(written) => [("-", true), ("", false)]
                    .map(|(sign, negative)| Some((sign, Some(Magnitudes::of(written, negative)?)))),
                None => [None, Some(("", None))],
            };
            let lead = if index == 0 { before } else { "0" };
            let mut endings = Vec::new();
            for (sign, numbers) in signs.into_iter().flatten() {
                endings.push(Opening {
                    tokens: voice.encode(&[lead, &joint, sign].concat())?,
                    numbers,
                });
            }
            let lead = if index == 0 { &mut prompt } else { &mut voice.encode(lead)? };
            endings.iter().for_each(|opening| lead.truncate(shared(lead, &opening.tokens)));
            endings.iter_mut().for_each(|opening| drop(opening.tokens.drain(..lead.len())));
            openings.push(endings);
        }
        Ok(Self { numerals: &voice.numerals, prompt, openings })
    }

    /// The most tokens in an answer.
    pub fn longest(&self) -> usize {
        let characters = |magnitudes: Magnitudes| {
            magnitudes.most.to_string().len().max(magnitudes.decimals + 1)
                + magnitudes.decimals.min(1)
        };
        let length =
            |opening: &Opening| opening.tokens.len() + opening.numbers.map_or(0, characters);
        self.openings.iter().filter_map(|opening| opening.iter().map(length).max()).sum()
    }

    pub fn start(&self) -> Cursor<'_> {
        Cursor(self.open(0).collect())
    }

    fn open(&self, slot: usize) -> impl Iterator<Item = Thread<'_>> {
        self.openings[slot].iter().map(move |opening| Thread {
            rest: &opening.tokens,
            slot,
            numbers: opening.numbers,
            text: String::new(),
        })
    }

    /// The place after `token`.
    pub fn after<'b>(&'b self, cursor: &Cursor<'b>, token: u32) -> Cursor<'b> {
        let mut threads = Vec::new();
        for thread in cursor.0.iter().filter(|thread| thread.rest.first() == Some(&token)) {
            let Thread { rest, slot, numbers, ref text } = *thread;
            if rest.len() > 1 {
                threads.push(Thread { rest: &rest[1..], ..thread.clone() });
                continue;
            }
            let Some(numbers_allowed) = numbers else { continue };
            if numbers_allowed.allows(text).1 {
                threads.extend(self.open(slot + 1));
            }
            for (numeral, token) in self.numerals {
                let (rest, text) = (std::slice::from_ref(token), [text.as_str(), numeral].concat());
                threads.extend(numbers_allowed.allows(&text).0.then_some(Thread {
                    rest,
                    slot,
                    numbers,
                    text,
                }));
            }
        }
        Cursor(threads)
    }
}

impl Cursor<'_> {
    /// The tokens that may come next, roughly from the lowest number up. None at the end.
    pub fn legal(&self) -> Vec<u32> {
        let mut legal = Vec::new();
        for &token in self.0.iter().filter_map(|thread| thread.rest.first()) {
            legal.extend((!legal.contains(&token)).then_some(token));
        }
        legal
    }

    /// The slot that the next choice is about.
    pub fn slot(&self) -> usize {
        self.0.iter().map(|thread| thread.slot).min().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Every number that can be typed one allowed character at a time. No start may be a dead end.
    fn reachable(numbers: Magnitudes, text: &str, found: &mut BTreeSet<String>) {
        let before = found.len();
        found.extend(numbers.allows(text).1.then(|| text.to_owned()));
        for next in ".0123456789".chars().map(|next| format!("{text}{next}")) {
            if numbers.allows(&next).0 {
                reachable(numbers, &next, found);
            }
        }
        assert!(found.len() > before, "{text} leads nowhere");
    }

    #[test]
    fn just_the_values_within_the_limits_can_be_written() {
        let cases = [
            (0, [0, 30]),
            (1, [0, 180]),
            (2, [650, 800]),
            (0, [95, 1020]),
            (3, [-1200, 7]),
            (1, [-35, -3]),
        ];
        for (decimals, [low, high]) in cases {
            let value = |units: i32| f64::from(units) / 10f64.powi(decimals.into());
            let limits = [low, high].map(value);
            let variable = Variable { id: 1, name: String::new(), decimals, limits, spread: 1.0 };
            let mut written = BTreeSet::new();
            for (sign, negative) in [("", false), ("-", true)] {
                let mut allowed = BTreeSet::new();
                Magnitudes::of(&variable, negative)
                    .inspect(|&numbers| reachable(numbers, "", &mut allowed));
                written.extend(allowed.into_iter().map(|text| format!("{sign}{text}")));
            }
            assert_eq!(written, (low..=high).map(|units| variable.spell(value(units))).collect());
        }
    }
}
