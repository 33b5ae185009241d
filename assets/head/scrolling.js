// Keeps the newest sentence visible unless the user has scrolled back, and shows the "Jump to newest" button if so.

const FOLLOW_THRESHOLD_PX = 32;

const scroller = document.getElementById("scroller");
const jumpButton = document.getElementById("jump-to-newest");

/** In a column-reverse container, scrollTop is 0 at the end and negative before it. */
function updateFollowing() {
  const isFollowing = scroller.scrollTop > -FOLLOW_THRESHOLD_PX;
  scroller.classList.toggle("following", isFollowing);
  jumpButton.hidden = isFollowing;
  return isFollowing;
}

/** Call before appending an item: the scroll event for the current position may not have been dispatched yet. */
export function snapToEndIfFollowing() {
  if (updateFollowing()) scroller.scrollTop = 0;
}

scroller.addEventListener("scroll", updateFollowing);
jumpButton.addEventListener("click", () => {
  scroller.scrollTop = 0;
  scroller.focus(); // a hidden button cannot keep the keyboard focus
  updateFollowing();
});
