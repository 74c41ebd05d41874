from bothways.results.panels import decomposition_panel as decomposition_panel  # MOVED
