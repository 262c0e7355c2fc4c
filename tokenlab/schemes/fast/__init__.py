"""What exists only for speed. Property tests hold each part equal to the plain way.

The schemes do not know these twins. `pipeline/encoder.py` and the trainers choose them.

Words repeat, so they work on distinct words, thousands in each NumPy step. Text with no
pre-tokenizer, such as Gemma's, is first cut between characters that stand together in no token.
To cut cl100k_base's chunks between bytes in that way saved under a fifth on Chinese, so we do not.
Unigram's training grows faster than one long word does: more substrings repeat, and must go.
"""
