use std::fs;

use crate::common::Scratch;

const TRAIN: &str = "train in.csv --task alzheimers --steps 2 --device cpu --output run";

fn trained() -> (Scratch, Vec<u8>) {
    let scratch = Scratch::new();
    scratch.ok("simulate alzheimers --patients 100 --output in.csv");
    scratch.ok(TRAIN);
    let best = fs::read(scratch.path("run/best.safetensors")).unwrap();
    fs::remove_file(scratch.path("run/last.safetensors")).unwrap();
    (scratch, best)
}

#[test]
fn another_runs_best_model_is_left_alone() {
    let (scratch, best) = trained();
    let (code, _, said) = scratch.run(&format!("{TRAIN} --seed 1"));
    assert!(code == 1 && said.contains("holds a run with other data or settings"), "{said}");
    assert!(fs::read(scratch.path("run/best.safetensors")).unwrap() == best);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_keeps_the_last_good_model() {
    let (scratch, best) = trained();
    std::os::unix::fs::symlink("/dev/full", scratch.path("run/best.partial")).unwrap();
    let (code, _, said) = scratch.run(TRAIN);
    assert!(code == 1 && said.contains("No space left"), "{said}");
    assert!(fs::read(scratch.path("run/best.safetensors")).unwrap() == best);
    scratch.ok(TRAIN);
}
