//! The words that change what a result means, in any format: its comparator, specimen and status.

use crate::{Value, catalogue::name_key};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Comparator {
    Equal,
    Below,
    Above,
}

impl Comparator {
    /// The longer spellings first.
    const SPELLINGS: [(&str, Self); 13] = [
        ("<=", Self::Below),
        ("<", Self::Below),
        ("≤", Self::Below),
        ("less than", Self::Below),
        ("below", Self::Below),
        ("lt", Self::Below),
        (">=", Self::Above),
        (">", Self::Above),
        ("≥", Self::Above),
        ("greater than", Self::Above),
        ("more than", Self::Above),
        ("above", Self::Above),
        ("gt", Self::Above),
    ];

    /// The comparator that `text` starts with, and the rest.
    pub fn split(text: &str) -> (Self, &str) {
        for (spelling, comparator) in Self::SPELLINGS {
            if let Some((head, rest)) = text.split_at_checked(spelling.len())
                && head.eq_ignore_ascii_case(spelling)
            {
                return (comparator, rest.trim_start());
            }
        }
        (Self::Equal, text)
    }

    /// Reads a comparator that stands alone.
    pub fn parse(text: &str) -> Option<Self> {
        match Self::split(text) {
            (comparator, "") => Some(comparator),
            _ => ["=", "==", "eq", "equal", "equals"]
                .contains(&&*text.to_lowercase())
                .then_some(Self::Equal),
        }
    }

    pub fn of(self, number: f64) -> Value {
        match self {
            Self::Equal => Value::Number(number),
            Self::Below => Value::Below(number),
            Self::Above => Value::Above(number),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Specimen {
    /// Arterial, or not said.
    Blood,
    Venous,
    Capillary,
    Other,
}

impl Specimen {
    /// Reads a field that holds a specimen. One that is not known is not blood.
    pub fn parse(text: &str) -> Self {
        const VENOUS: [&str; 8] = ["ven", "vein", "v", "mix", "mixed", "bldv", "bldmv", "vb"];
        const BLOOD: [&str; 14] = [
            "blood", "serum", "plasma", "arterial", "art", "abg", "ser", "plas", "bld", "blda",
            "wb", "s", "p", "b",
        ];
        let words = padded_words(text);
        if let Some((specimen, _)) = Self::mentioned_in(text) {
            specimen
        } else if has_any(&words, &["cord", "umbilical", "fluid", "marrow"]) {
            Self::Other
        } else if has_any(&words, &VENOUS) {
            Self::Venous
        } else if has_any(&words, &BLOOD) {
            Self::Blood
        } else {
            Self::Other
        }
    }

    /// A specimen other than plain blood that free text names beyond doubt, and its usual name.
    pub fn mentioned_in(text: &str) -> Option<(Self, &'static str)> {
        const NAMES: [(Specimen, &[&str]); 14] = [
            (Specimen::Other, &["urine", "urinalysis", "urin"]),
            (Specimen::Other, &["csf", "cerebrospinal", "spinal fluid"]),
            (Specimen::Other, &["stool", "feces", "faeces"]),
            (Specimen::Other, &["pleural fluid"]),
            (Specimen::Other, &["peritoneal fluid", "ascitic"]),
            (Specimen::Other, &["pericardial fluid"]),
            (Specimen::Other, &["synovial fluid", "joint fluid"]),
            (Specimen::Other, &["body fluid", "drain fluid"]),
            (Specimen::Other, &["dialysate"]),
            (Specimen::Other, &["saliva"]),
            (Specimen::Other, &["sweat"]),
            (Specimen::Other, &["cord blood"]),
            (Specimen::Venous, &["venous", "vbg"]),
            (Specimen::Capillary, &["capillary"]),
        ];
        let words = padded_words(text);
        let found = NAMES.iter().find(|(_, names)| has_any(&words, names));
        // These are a specimen only where they are all that is said.
        const ALONE: [(Specimen, &str, &[&str]); 6] = [
            (Specimen::Other, "urine", &["ur", "ua", "uri"]),
            (Specimen::Other, "pleural fluid", &["pleural"]),
            (Specimen::Other, "peritoneal fluid", &["peritoneal"]),
            (Specimen::Other, "pericardial fluid", &["pericardial"]),
            (Specimen::Other, "synovial fluid", &["synovial"]),
            (Specimen::Venous, "venous", &["ven", "vein", "bldv"]),
        ];
        let alone = ALONE.iter().find(|(.., spellings)| spellings.contains(&words.trim()));
        found
            .map(|(specimen, names)| (*specimen, names[0]))
            .or(alone.map(|&(specimen, name, _)| (specimen, name)))
    }
}

/// How a result stands among others of the same test and draw.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Status {
    Preliminary,
    Final,
    Corrected,
    /// It did not happen, or is not to be believed.
    Void,
}

impl Status {
    /// Reads the statuses of FHIR, the letters of HL7 version 2, and the usual words.
    pub fn parse(text: &str) -> Option<Self> {
        Some(match &*name_key(text).replace("result", "") {
            "preliminary" | "prelim" | "partial" | "interim" | "p" => Self::Preliminary,
            "" | "final" | "f" | "complete" | "completed" | "ed" | "verified" | "authverified"
            | "valid" | "validated" | "released" | "done" | "ok" | "active" | "resolved"
            | "confirmed" | "given" | "normal" | "abnormal" | "high" | "low" | "critical" => {
                Self::Final
            }
            "corrected" | "amended" | "edited" | "editedfinal" | "revised" | "modified" | "c" => {
                Self::Corrected
            }
            "x" | "w" | "d" | "pending" | "planned" | "draft" | "preparation" | "refuted"
            | "ruledout" | "differential" | "provisional" | "unconfirmed" | "error" => Self::Void,
            _ if Self::is_voiding(text) => Self::Void,
            _ => return None,
        })
    }

    /// Whether free text says that a result is not to be believed.
    pub fn is_voiding(text: &str) -> bool {
        const PHRASES: [&str; 24] = [
            "cancelled",
            "canceled",
            "deleted",
            "void",
            "voided",
            "invalid",
            "rejected",
            "retracted",
            "superseded",
            "erroneous",
            "in error",
            "wrong patient",
            "disregard",
            "not done",
            "not given",
            "not performed",
            "ruled out",
            "hemolyzed",
            "haemolysed",
            "hemolysed",
            "hemolysis",
            "haemolysis",
            "clotted",
            "contaminated",
        ];
        has_any(&padded_words(text), &PHRASES)
    }

    /// Of two results of one draw, the one with the higher revision stands.
    pub fn revision(self) -> i16 {
        match self {
            Self::Preliminary => -1,
            Self::Final | Self::Void => 0,
            Self::Corrected => 1,
        }
    }
}

/// The words of `text` in lower case, each between spaces.
pub(super) fn padded_words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!(" {} ", Vec::from_iter(words).join(" ").to_lowercase())
}

/// Whether [`padded_words`] hold one of `phrases`, as whole words.
pub(super) fn has_any(words: &str, phrases: &[&str]) -> bool {
    let is_whole = |(at, phrase): (usize, &str)| {
        words[..at].ends_with(' ') && words[at + phrase.len()..].starts_with(' ')
    };
    phrases.iter().any(|phrase| words.match_indices(phrase).any(is_whole))
}
