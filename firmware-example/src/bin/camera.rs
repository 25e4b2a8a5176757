//! Runs the camera, and writes its log to `camera.silt`.
#![cfg_attr(target_os = "none", no_std, no_main)]

firmware_example::program!(camera, c"camera.silt");
