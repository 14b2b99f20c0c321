"""`gk ui`: a canvas in the browser, over the files of one project."""
