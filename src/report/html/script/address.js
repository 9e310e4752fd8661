// The address is the page's only state: `#VIEW/SUBJECT?OPTION=VALUE`. A control changes the
// address, and the views follow it. So a reload, Back and a copied link all show the same.

/** @typedef {{ view: string, subject: string, options: URLSearchParams }} Address */

/** @type {(isArrival: boolean) => void} */
let follower = () => {};

/** @returns {Address} */
export function currentAddress() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const [view, subject = ""] = path.split("/");
  return { view, subject, options: new URLSearchParams(query.join("?")) };
}

/**
 * In a notebook's frame, a bare fragment would be taken for one of the notebook.
 * @param {string} hash
 */
function wholeAddress(hash) {
  return location.href.split("#")[0] + hash;
}

/**
 * A step that Back undoes.
 * @param {string} hash
 */
export function go(hash) {
  if (hash !== location.hash) history.pushState(null, "", wholeAddress(hash));
  follower(true);
}

/**
 * Changes options in place, so that typing or zooming leaves no trail for Back.
 * @param {Record<string, string>} changes An empty value removes its option.
 */
export function amend(changes) {
  const { view, subject, options } = currentAddress();
  for (const [name, value] of Object.entries({ at: "", ...changes })) {
    if (value) options.set(name, value);
    else options.delete(name);
  }
  const query = options.toString();
  history.replaceState(null, "", wholeAddress(`#${view}${subject && "/"}${subject}${query && "?"}${query}`));
  follower(false);
}

/** @param {(isArrival: boolean) => void} follow Is told whether a link led here. */
export function followAddress(follow) {
  follower = follow;
  addEventListener("popstate", () => follow(false));
  document.addEventListener("click", (event) => {
    const hash = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
    if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(hash);
  });
  follow(false);
}
