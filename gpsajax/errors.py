"""The errors that bad input raises. Each message names the cause and the remedy."""


class GpsajaxError(ValueError):
    """Base of every error that a user's input can cause."""


class FormulaError(GpsajaxError):
    """A tree or formula is not valid."""


class DataError(GpsajaxError):
    """A table, column or array cannot be used."""


class OptionError(GpsajaxError):
    """A setting is out of range, or conflicts with another."""


class ModelFileError(GpsajaxError):
    """A model file cannot be read or written."""


class ClusterError(GpsajaxError):
    """Another process of a search on several hosts was lost."""


class DeviceError(GpsajaxError):
    """A GPU, its driver or its compiler failed."""


class DivergenceError(GpsajaxError):
    """A model's output stopped being finite."""
