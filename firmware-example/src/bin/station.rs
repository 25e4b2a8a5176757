//! Runs the station, and writes its log to `station.silt`.
#![cfg_attr(target_os = "none", no_std, no_main)]

firmware_example::program!(station, c"station.silt");
