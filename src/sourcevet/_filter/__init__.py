"""The default filter. docs/method.md explains it, and docs/architecture.md maps these modules."""
