"""The folder that is put on PYTHONPATH. It holds nothing that could shadow a module of the program."""
