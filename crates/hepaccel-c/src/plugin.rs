//! The work factory as a plug-in: one symbol that leads to the rest.

use std::ffi::{c_char, c_void};

use crate::columns::{Column, Type};
use crate::itk::{self, Buffer, Factory, Work};
use crate::results::{self, Results};
use crate::status::{self, Status};

/// The work factory's functions, each as the one named `hepaccel_` and the member's name.
/// Later releases only append members.
#[repr(C)]
#[allow(missing_docs, reason = "each member is documented as a function")]
pub struct Module {
    /// The size of this struct in the library that was loaded.
    pub size: usize,
    /// The id of its factory.
    pub factory_id: u32,
    pub last_error: extern "C" fn() -> *const c_char,
    pub factory_new: unsafe extern "C" fn(u32, *const c_char, Option<&mut *mut Factory>) -> Status,
    pub factory_algorithm: extern "C" fn(Option<&Factory>, usize) -> u32,
    pub factory_create_work:
        extern "C" fn(Option<&Factory>, u32, Option<&Buffer>, Option<&mut *mut Work>) -> Status,
    pub factory_free: extern "C" fn(Option<Box<Factory>>),
    pub buffer_layers:
        unsafe extern "C" fn(*const Column, usize, Option<&mut *mut Buffer>) -> Status,
    pub buffer_triplets: unsafe extern "C" fn(
        *const Column,
        usize,
        *const c_char,
        Option<&mut *mut Buffer>,
    ) -> Status,
    pub buffer_gbts: unsafe extern "C" fn(
        *const Column,
        usize,
        *const Column,
        usize,
        *const c_char,
        *const c_char,
        Option<&mut *mut Buffer>,
    ) -> Status,
    pub buffer_free: extern "C" fn(Option<Box<Buffer>>),
    pub work_id: extern "C" fn(Option<&Work>) -> u64,
    pub work_run: extern "C" fn(Option<&mut Work>, Option<&mut *mut Results>) -> Status,
    pub work_free: extern "C" fn(Option<Box<Work>>),
    pub results_column: unsafe extern "C" fn(
        Option<&Results>,
        *const c_char,
        Type,
        Option<&mut *const c_void>,
        Option<&mut usize>,
    ) -> Status,
    pub results_warning: extern "C" fn(Option<&Results>, usize) -> *const c_char,
    pub results_free: extern "C" fn(Option<Box<Results>>),
}

/// The one symbol that a framework looks up after `dlopen`.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_load_module() -> &'static Module {
    &const {
        Module {
            size: size_of::<Module>(),
            factory_id: itk::HEPACCEL_ITK_FACTORY,
            last_error: status::hepaccel_last_error,
            factory_new: itk::hepaccel_factory_new,
            factory_algorithm: itk::hepaccel_factory_algorithm,
            factory_create_work: itk::hepaccel_factory_create_work,
            factory_free: itk::hepaccel_factory_free,
            buffer_layers: itk::hepaccel_buffer_layers,
            buffer_triplets: itk::hepaccel_buffer_triplets,
            buffer_gbts: itk::hepaccel_buffer_gbts,
            buffer_free: itk::hepaccel_buffer_free,
            work_id: itk::hepaccel_work_id,
            work_run: itk::hepaccel_work_run,
            work_free: itk::hepaccel_work_free,
            results_column: results::hepaccel_results_column,
            results_warning: results::hepaccel_results_warning,
            results_free: results::hepaccel_results_free,
        }
    }
}
