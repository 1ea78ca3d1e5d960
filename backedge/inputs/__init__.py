"""What a person types: forms, answers, edits and breakpoints, and the checks on them."""
