"""Values in English text, in a form that makes two spellings of one value equal."""
