//! Watches reduced to compact records, indexed from pod to owners to VPA.
