import { LabIcon } from '@jupyterlab/ui-components';

function drawn(name: string, shapes: string): LabIcon {
  const svgstr =
    `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 16 16" fill="none" ` +
    `stroke="currentColor" stroke-width="1.4" stroke-linecap="round" ` +
    `stroke-linejoin="round">${shapes}</svg>`;
  return new LabIcon({ name: `ctx-kernel:${name}`, svgstr });
}

const RING = '<circle cx="8" cy="8" r="4.3"/>';

export const agentIcon = drawn(
  'agent',
  '<path class="jp-icon3" stroke="#616161" d="M2 2.7h12v8.6H7.5L4.6 14v-2.7H2z"/>' +
    '<g class="jp-icon3" fill="#616161">' +
    '<path stroke="none" d="M8 4.2l.8 2 2 .8-2 .8-.8 2-.8-2-2-.8 2-.8z"/></g>',
);
export const newDataIcon = drawn(
  'new-data',
  '<path class="jp-icon3" stroke="#616161" ' +
    'd="M2 3.5h12V14H2zM5 1.8v3M11 1.8v3M5 9.2h6M8.8 7l2.2 2.2-2.2 2.2"/>',
);
export const wholeIcon = drawn('whole', '<circle cx="8" cy="8" r="4.3" fill="currentColor"/>');
export const partIcon = drawn(
  'part',
  `${RING}<path d="M8 3.7a4.3 4.3 0 0 0 0 8.6z" fill="currentColor" stroke="none"/>`,
);
export const waitingIcon = drawn('waiting', RING);
export const unseenIcon = drawn('unseen', `${RING}<path d="M3 13L13 3"/>`);
export const pinIcon = drawn(
  'pin',
  '<path d="M5.3 2.5h5.4M6.2 2.5v4L4.3 9.5h7.4L9.8 6.5v-4M8 9.5V14"/>',
);
export const pendingIcon = drawn(
  'pending',
  '<circle cx="8" cy="8" r="5.3"/><path d="M8 5v3l2 1.3"/>',
);
export const privateIcon = drawn(
  'private',
  '<rect x="4" y="7" width="8" height="6" rx="1"/><path d="M5.7 7V5.3a2.3 2.3 0 0 1 4.6 0V7"/>',
);
