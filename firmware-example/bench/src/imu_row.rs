// The row that is measured unless SILT_ROW names another file like this one.
#[derive(siltlog_core::Record, serde::Serialize, serde::Deserialize)]
pub struct Sample {
    pub counter: u32,
    pub gyro: [i16; 3],
    pub accel: [i16; 3],
}

pub type Row<'a> = Sample;
