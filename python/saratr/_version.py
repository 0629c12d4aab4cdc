"""The version, apart from the package's top level so that any layer may import it."""

__version__ = "0.3.1"
