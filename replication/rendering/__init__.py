"""Tables, figures and pages, for any caller."""
