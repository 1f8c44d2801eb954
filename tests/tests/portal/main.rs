//! The portal on the real runtime: over plain HTTP, and in Chromium.

mod chromium;
mod entering;
mod guards;
mod journey;
mod managing;
mod reading;
mod visitor;
