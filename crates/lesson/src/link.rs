//! A teaching case packed into a URL's fragment, which browsers never send to a server.

use std::io::Read;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use flate2::{
    Compression,
    read::{ZlibDecoder, ZlibEncoder},
};
use qrcodegen::{QrCode, QrCodeEcc};

use crate::{Case, Error, Lesson};

const MAX_UNPACKED_BYTES: u64 = 1 << 20;

/// Packs a case without its private notes. An imported patient is refused.
pub fn pack(case: &Case) -> Result<String, Error> {
    let text = Lesson::new("", vec![case.without_notes()]).to_toml()?;
    let mut packed = Vec::new();
    let mut encoder = ZlibEncoder::new(text.as_bytes(), Compression::best());
    encoder.read_to_end(&mut packed).map_err(|_| Error::DamagedLink)?;
    Ok(BASE64.encode(packed))
}

pub fn unpack(packed: &str) -> Result<Lesson, Error> {
    let bytes = BASE64.decode(packed).map_err(|_| Error::DamagedLink)?;
    let text = std::io::read_to_string(ZlibDecoder::new(&*bytes).take(MAX_UNPACKED_BYTES + 1));
    let text = text.ok().filter(|text| text.len() as u64 <= MAX_UNPACKED_BYTES);
    Lesson::parse(&text.ok_or(Error::DamagedLink)?)
}

/// A QR code as SVG, or `None` if the link is too long for one.
pub fn qr_code(url: &str) -> Option<String> {
    const MARGIN: i32 = 4;
    let code = QrCode::encode_text(url, QrCodeEcc::Low).ok()?;
    let cells = (0..code.size()).flat_map(|y| (0..code.size()).map(move |x| (x, y)));
    let dark = cells.filter(|&(x, y)| code.get_module(x, y));
    let path: String =
        dark.map(|(x, y)| format!("M{},{}h1v1h-1z", x + MARGIN, y + MARGIN)).collect();
    let size = code.size() + 2 * MARGIN;
    Some(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {size} {size}\" role=\"img\" \
         aria-label=\"QR code of the link\" shape-rendering=\"crispEdges\">\
         <rect width=\"{size}\" height=\"{size}\" fill=\"#fff\"/><path d=\"{path}\"/></svg>"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_holds_the_case_but_not_its_notes() {
        for case in crate::library().next().unwrap().cases {
            let packed = pack(&Case { notes: "private".into(), ..case.clone() }).unwrap();
            assert_eq!(unpack(&packed).unwrap().cases, [Case { notes: String::new(), ..case }]);
            assert!(qr_code(&packed).is_some());
            assert!(matches!(unpack(&packed[..packed.len() / 8 * 4]), Err(Error::DamagedLink)));
        }
    }

    #[test]
    fn a_link_of_format_1_opens_whole() {
        let mut expected = Lesson::parse(include_str!("../cases/fixture-v1.toml")).unwrap().cases
            [0]
        .without_notes();
        (expected.origin, expected.population) = (Some(0.5), Some("rich in rare disease".into()));
        assert_eq!(
            unpack(include_str!("../cases/fixture-v1.link").trim()).unwrap().cases,
            [expected]
        );
    }

    #[test]
    fn an_imported_patient_has_no_link() {
        let case = Case::from_import(Case::blank("icu").timeline(0), "icu", None);
        assert!(matches!(pack(&case), Err(Error::Imported)));
    }
}
