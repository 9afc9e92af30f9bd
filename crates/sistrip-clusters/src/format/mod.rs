//! CMS's raw formats: FRD files hold events, events hold FED fragments, fragments hold channels.

mod channel;
mod daq;
mod event;
mod fragment;
mod frd;
mod pack;
mod packed;

pub(crate) use channel::{Channel, Groups, Samples, saturate};
pub use event::{EventId, RawEvent};
pub(crate) use event::{FragmentIndex, count_words};
pub(crate) use fragment::Fragment;
pub use frd::{FrdReader, FrdWriter};
pub use pack::pack;
