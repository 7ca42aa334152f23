"""The one way in for files of data: any format becomes a `Table`, and tables a `Dataset`."""
