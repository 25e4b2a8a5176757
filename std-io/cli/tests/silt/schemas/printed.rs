use siltlog_core::{Blob, Record};

/// A row of the stream "imu".
#[derive(Record, Clone, Debug, PartialEq)]
pub struct Imu<'a> {
    #[silt(time = "us", clock = "imu", wraps = 24)]
    pub t: u32,
    #[silt(unit = "g", scale = 0.000122)]
    pub accel: [i16; 3],
    #[silt(was = "temp", unit = "°C")]
    pub temperature: Option<f32>,
    #[silt(utc = "ms")]
    pub date: i64,
    pub rtc: Rtc,
    #[silt(compress = false)]
    pub note: &'a str,
    #[silt(type_name = "app::Event")]
    pub raw: &'a [u8],
    #[silt(compress)]
    pub image: Option<Blob>,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub struct Rtc(#[silt(time = "s", scale = -1e-300)] pub u32);

/// A row of the stream "nested".
#[derive(Record, Clone, Debug, PartialEq)]
pub struct Nested<'a> {
    pub t: Option<T>,
    pub levels: &'a [LevelsItem],
    pub gaps: &'a [Option<u8>],
    pub grid: [[Option<GridItemItem>; 2]; 3],
    pub satellites: &'a [SatellitesItem<'a>],
    #[silt(unit = "m")]
    pub pair: Option<Pair>,
    pub switch: Switch,
    pub tag_only: TagOnly,
    pub out_of_order: OutOfOrder,
    pub required: Required,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub struct T(#[silt(time = "ms", wraps)] pub u32);

#[derive(Record, Clone, Debug, PartialEq)]
pub struct LevelsItem(pub u8);

#[derive(Record, Clone, Debug, PartialEq)]
pub struct GridItemItem(#[silt(unit = "V")] pub u8);

#[derive(Record, Clone, Debug, PartialEq)]
pub struct SatellitesItem<'a> {
    pub id: u8,
    pub tags: &'a [&'a str],
}

#[derive(Record, Clone, Debug, PartialEq)]
pub struct Pair {
    #[silt(rename = "0")]
    pub field_0: bool,
    #[silt(rename = "1")]
    pub field_1: f64,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub enum Switch {
    Off,
    On,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub struct TagOnly {
    pub variant: Variant,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub enum Variant {
    Off,
    On,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub struct OutOfOrder {
    pub variant: Variant2,
    #[silt(rename = "On")]
    pub on: Option<u8>,
    #[silt(rename = "Off")]
    pub off: Option<u8>,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub enum Variant2 {
    Off,
    On,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub struct Required {
    pub variant: Variant3,
    #[silt(rename = "On")]
    pub on: u8,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub enum Variant3 {
    Off,
    On,
}

/// A row of the stream "events".
#[derive(Record, Clone, Debug, PartialEq)]
pub enum Events<'a> {
    #[silt(rename = "idle")]
    Idle,
    #[silt(rename = "Idle", was = "Asleep")]
    Idle2,
    #[silt(rename = "Self")]
    Self2(&'a str),
    #[silt(was = "Went")]
    Moved {
        #[silt(time = "s")]
        t: u32,
        r#type: u8,
    },
    Maybe {
        #[silt(rename = "0")]
        field_0: Option<u8>,
    },
    #[silt(rename = "9 volts")]
    Variant9Volts(#[silt(unit = "V")] Value9Volts),
    Inner(Inner),
    #[silt(rename = "")]
    Variant,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub struct Value9Volts {
    #[silt(rename = "0")]
    pub field_0: u8,
    #[silt(rename = "1")]
    pub field_1: u8,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub enum Inner {
    Off,
    On(u8),
}

/// A row of the stream "record\n*/ \"\u{202e}".
#[derive(Record, Clone, Debug, PartialEq)]
pub struct Record2 {
    pub r#fn: u8,
    pub r#gen: u8,
    #[silt(rename = "self")]
    pub self_2: u8,
    #[silt(rename = "Self")]
    pub self_3: u8,
    #[silt(rename = "_")]
    pub field: u8,
    #[silt(rename = "")]
    pub field_2: u8,
    #[silt(rename = "温度")]
    pub field_3: u8,
    #[silt(rename = "Speed (km/h)")]
    pub speed_km_h: u8,
    #[silt(rename = "speed_km_h")]
    pub speed_km_h_2: u8,
    #[silt(rename = "r#at")]
    pub r_at: u8,
    #[silt(rename = "a\")] pub x: u8, /* \\\n\u{1b}[2J\u{202e}", unit = "\"\r\0")]
    pub a_pub_x_u8_2j: u8,
    pub option: Option2,
    pub imu: Imu2,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub enum Option2 {
    Off,
    On,
}

#[derive(Record, Clone, Debug, PartialEq)]
pub enum Imu2 {
    Off,
    On,
}
