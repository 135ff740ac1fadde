"""What every other package uses: options, registries, errors, safe writing and devices."""

__version__ = "0.3.0"
