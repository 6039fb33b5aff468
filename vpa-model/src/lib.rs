//! The pure model: amounts, history, estimators, sizing and update decisions.

pub mod checkpoint;
