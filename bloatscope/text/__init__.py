"""Working with text: wording, terms and stems, output schemas and safe CSV."""
