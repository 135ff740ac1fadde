"""One offline HTML page over any number of runs. Only `page` and the figures need the "report" extra."""
