//! No command loses a file, obeys its data or hangs on the network.

#[path = "../common/mod.rs"]
mod common;
mod hub;
mod overwrite;
mod runs;
mod terminal;

const PATIENT: &str =
    "patient,time,variable,value,unit\na,0,Age,61,years\na,0,Sex,male,\na,1,Heart rate,90,/min\n";
