"""Params, run folders, papermill and the command line."""
