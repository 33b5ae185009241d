"""Everything that turns a sentence into model inputs. Stored models depend on all of it."""
