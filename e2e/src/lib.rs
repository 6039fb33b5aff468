//! Test clusters, end-to-end tests, the demo and the benchmark.
