"""The pipeline files that ship with dactd."""
