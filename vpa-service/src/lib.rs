//! What each daemon needs: flags, logs, metrics, health, leader election, shutdown.
