//! Writes the binary formats, for tests to read back.

use std::io::Write;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[cfg(feature = "heavy")]
pub fn zip(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A workbook of one sheet, whose cells are all text.
#[cfg(feature = "heavy")]
pub fn xlsx(rows: &[Vec<String>]) -> Vec<u8> {
    const SCHEMAS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let cell = |text: &String| {
        format!("<c t='inlineStr'><is><t>{}</t></is></c>", text.replace('<', "&lt;"))
    };
    let rows: String = rows
        .iter()
        .map(|row| format!("<row>{}</row>", String::from_iter(row.iter().map(cell))))
        .collect();
    let link = |kind: &str, target: &str| {
        format!(
            "<Relationships><Relationship Id='r1' Type='{SCHEMAS}/{kind}' Target='{target}'/></Relationships>"
        )
    };
    let parts = [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/workbook.xml",
            format!(
                "<workbook xmlns:r='{SCHEMAS}'><sheets><sheet name='Labs' sheetId='1' r:id='r1'/></sheets></workbook>"
            ),
        ),
        (
            "xl/worksheets/sheet1.xml",
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ),
    ];
    zip(&parts.map(|(name, xml)| (name.to_owned(), xml.into_bytes())))
}

/// A MEDS file from rows of subject, time, code, value and unit.
#[cfg(feature = "heavy")]
pub fn meds(rows: &[[String; 5]]) -> Vec<u8> {
    use parquet::{data_type::ByteArrayType, file::writer::SerializedFileWriter, schema::parser};

    let names = ["subject_id", "time", "code", "text_value", "unit"];
    let fields = names.map(|name| format!("required binary {name} (UTF8);")).concat();
    let schema = parser::parse_message_type(&format!("message meds {{ {fields} }}")).unwrap();
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for index in 0..names.len() {
        let cells: Vec<_> = rows.iter().map(|row| row[index].as_str().into()).collect();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&cells, None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}
