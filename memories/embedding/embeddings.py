"""The vectors that one change needs, worked out before its transaction begins."""

from collections import defaultdict
from collections.abc import Iterable

from memories.embedding import embedders
from memories.embedding.embedders import Embedder, Embedding
from memories.models import Memory
from memories.text.words import words_of

# What is embedded for a text that has no words, as some models refuse an empty one.
NO_WORDS = "…"


def embedders_for(embedding_model: str | None) -> list[Embedder]:
    """The models that embed a memory which asked for `embedding_model`."""
    default, *others = embedders.configured()
    return [default, *(other for other in others if embedding_model in (None, other.name))]


class Embeddings:
    def __init__(self, memories: Iterable[Memory] = ()) -> None:
        self._known: dict[tuple[Embedder, str], Embedding] = {}
        self.prepare((m.content, m.embedding_model) for m in memories if not m.silent)

    def prepare(self, texts: Iterable[tuple[str, str | None]]) -> None:
        """Embed each text, given with its `embedding_model`, unless that has been done."""
        by_choice: dict[str | None, list[str]] = defaultdict(list)
        for text, embedding_model in texts:
            by_choice[embedding_model].append(text)
        for embedding_model, chosen in by_choice.items():
            for embedder in embedders_for(embedding_model):
                self.prepare_with(embedder, chosen)

    def prepare_with(self, embedder: Embedder, texts: Iterable[str]) -> None:
        if new := [text for text in dict.fromkeys(texts) if (embedder, text) not in self._known]:
            words = [words_of(text) or NO_WORDS for text in new]
            for text, embedding in zip(new, embedder.embed_documents(words), strict=True):
                self._known[embedder, text] = embedding

    def of(self, embedder: Embedder, text: str) -> Embedding:
        return self._known[embedder, text]
