import React from 'react';
import type { Link } from '../link';
import { count, Hint, Prose, TextButton } from '../panel/parts';
import type { Files } from './files';
import type { Index } from './protocol';

/** MEMORY.md as the model gets it, with its limits. */
export function IndexView({ link, files, index }: { link: Link; files: Files; index: Index }) {
  async function edit() {
    if (link.kernel?.status === 'idle') {
      await link.act('Update MEMORY.md', 'saveIndex', {});
    }
    files.open(index.file);
  }

  return (
    <section aria-label="MEMORY.md">
      <div className="ctx-Limits">
        <Limit used={index.lines} most={index.maxLines} unit="lines" />
        <Limit used={index.bytes} most={index.maxBytes} unit="bytes" />
        {index.html && <TextButton label="Edit" onClick={edit} />}
      </div>
      <Hint>
        The model always has this. Add headings and prose; the entries follow the memories.
      </Hint>
      <Prose html={index.html} onOpen={files.open} />
      {index.privateHtml && (
        <>
          <Hint>Private</Hint>
          <Prose html={index.privateHtml} onOpen={files.openPrivate} />
        </>
      )}
    </section>
  );
}

function Limit({ used, most, unit }: { used: number; most: number; unit: string }) {
  return (
    <label className={used > most ? 'ctx-mod-warning' : ''}>
      {count(used)} of {count(most)} {unit}
      <progress value={used} max={most} />
    </label>
  );
}
