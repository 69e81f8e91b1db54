"""The only code that joins the stages. Import its modules by name: `measuring` needs no network."""
