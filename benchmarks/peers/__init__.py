"""sourcevet beside its peers. docs/benchmarks.md has the commands, the method and the figures."""
