import type { LabIcon } from '@jupyterlab/ui-components';
import {
  partIcon,
  pendingIcon,
  pinIcon,
  privateIcon,
  unseenIcon,
  waitingIcon,
  wholeIcon,
} from './icons';
import type { OutputState } from './protocol';

const RECALLABLE = 'The model can read it again.';

/** How each state is drawn and explained, on a cell as in the sidebar. */
export const OUTPUT_STATES: Record<OutputState, { icon: LabIcon; about: string }> = {
  whole: { icon: wholeIcon, about: 'The model sees all of this output.' },
  previewed: { icon: partIcon, about: 'The model sees a part of this output, and can read on.' },
  partial: {
    icon: partIcon,
    about: 'The model sees the text of this output, but not all the rest.',
  },
  pinned: { icon: pinIcon, about: 'Pinned: it stays in view through every compaction.' },
  waiting: { icon: waitingIcon, about: 'Not sent yet: it goes with your next prompt.' },
  listed: {
    icon: unseenIcon,
    about: 'There was no room for it. The model has its id, and can read it.',
  },
  replayed: {
    icon: unseenIcon,
    about: 'A replay ran this step again. The model has its id, and can read it.',
  },
  cleared: { icon: unseenIcon, about: `Cleared from view to save tokens. ${RECALLABLE}` },
  summarised: { icon: unseenIcon, about: `A summary stands in for it. ${RECALLABLE}` },
  dropped: { icon: unseenIcon, about: `Dropped from view with no summary. ${RECALLABLE}` },
  superseded: { icon: unseenIcon, about: 'Its cell has since been run again or deleted.' },
  erased: { icon: privateIcon, about: 'Erased: it is no longer stored or sent.' },
  private: { icon: privateIcon, about: 'Private: it is neither stored nor sent.' },
};

/** A cell can also be marked private on the page alone. That earns no lock. */
export const MARKS = {
  ...OUTPUT_STATES,
  pending: {
    icon: pendingIcon,
    about: 'Not private yet: the kernel has not confirmed it, and may still send this cell.',
  },
  marked: {
    icon: pendingIcon,
    about:
      'Marked private. It takes effect once the agent is loaded. Until then, anything that an ' +
      'earlier session stored is still on disk.',
  },
};

export type Mark = keyof typeof MARKS;
