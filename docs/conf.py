"""The manual as a site: ./run sphinx-build -W docs build/site"""

project = "pymc-relevance"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
html_show_copyright = False
