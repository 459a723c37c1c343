// Stores the current query in the URL fragment, for links, reloading and the Back button.

class UrlState {
  #hasDraftEntry = false;

  /** Return the query of the current history entry as {word, analogy}. An absent one is "". */
  loadQuery() {
    this.commitDraft();
    const fragment = location.hash.slice(1);
    // In form encoding "+" is a space, but in a typed "#word=c++" or "a - b + c" it is literal.
    const isFormEncoded = fragment.startsWith("analogy=") && !fragment.includes("%20");
    const query = new URLSearchParams(isFormEncoded ? fragment : fragment.replaceAll("+", "%2B"));
    return { word: query.get("word") ?? "", analogy: query.get("analogy") ?? "" };
  }

  /** Add a history entry for `query`, unless it is the current one. */
  saveQuery(query) {
    this.#writeFragment(query, "pushState");
    this.commitDraft();
  }

  /** Save a query that is still being typed. Consecutive edits share one history entry. */
  saveDraft(query) {
    const method = this.#hasDraftEntry ? "replaceState" : "pushState";
    if (this.#writeFragment(query, method)) this.#hasDraftEntry = true;
  }

  commitDraft() {
    this.#hasDraftEntry = false;
  }

  /** Return whether the URL changed. A notebook's iframe has no URL or history of its own. */
  #writeFragment(query, method) {
    const fragment = String(new URLSearchParams(query)).replaceAll("+", "%20");
    if (window !== top || fragment === location.hash.slice(1)) return false;
    history[method](null, "", `#${fragment}`);
    return true;
  }
}
