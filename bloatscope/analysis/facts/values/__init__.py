"""Reads values in English text into a form in which two spellings of one value are equal."""
