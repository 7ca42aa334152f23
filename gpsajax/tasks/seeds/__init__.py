"""Formulas with which a niche starts, made by linear fits or at random."""
