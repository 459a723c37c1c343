"""WordNet lookup, and refinement of word vectors with synonyms and antonyms."""
