//! CMS's raw formats: FRD files hold events, events hold FED fragments, fragments hold channels.

mod channel;
mod daq;
mod event;
mod fragment;
mod frd;
mod pack;

pub(crate) use channel::{Channel, Groups, Samples, saturate};
pub(crate) use event::FragmentIndex;
pub use event::{EventId, RawEvent};
pub(crate) use fragment::Fragment;
pub use frd::{FrdReader, FrdWriter};
pub use pack::pack;
