"""Plain loops written from the definitions. They import nothing from the package."""
