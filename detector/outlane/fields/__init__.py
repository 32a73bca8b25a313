"""From whatever holds records to a `Batch`: the one place where the input rules apply."""
