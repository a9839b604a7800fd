"""A model in the form that is served: converted for CTranslate2. Only converting needs torch."""
